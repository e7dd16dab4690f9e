# The runner's postStart hook. The kubelet starts the programs' containers only once it has returned.
# usage: prepare.sh FOLDER...
# A folder under /control receives a program's shim. Any other folder is one that a program will mount.
# It is created here because it would belong to root if the kubelet created it.
set -eu
umask 0
for folder; do
    case $folder in
        /control/*)
            mkdir -p "$folder/pipes"
            cp /bin/busybox "${0%/*}/shim.sh" "$folder"
            cp -R /opt/codabench/lent-python "$folder/python"
            cd "$folder/pipes"
            mkfifo events wake key stdout stderr
            ;;
        /cache/*) mkdir -p "$folder" || true ;; # The runner reports a cache that cannot be written.
        *) mkdir -p "$folder" ;;
    esac
done
: >"/workspace/$CODABENCH_STAGE-$CODABENCH_ATTEMPT/prepared-$CODABENCH_POD_UID"
