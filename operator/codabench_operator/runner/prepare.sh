# The runner's postStart hook. The kubelet starts the programs' containers only once it has returned.
# usage: prepare.sh FOLDER...
# A folder under /control becomes a program's shim. Any other is one that a program will mount: left to the
# kubelet, it would belong to root.
set -eu
umask 0
mkdir -p "$@"
for folder; do
    case $folder in
        /control/*)
            cp /bin/busybox "${0%/*}/shim.sh" "$folder"
            mkfifo "$folder/events" "$folder/wake" "$folder/key" "$folder/stdout" "$folder/stderr"
            ;;
    esac
done
: >"/workspace/$CODABENCH_STAGE-$CODABENCH_ATTEMPT/prepared-$CODABENCH_POD_UID"
