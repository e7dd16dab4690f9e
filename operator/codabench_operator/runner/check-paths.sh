# This init container checks that the folders mounted from claims exist, before the kubelet can create them.
# usage: check-paths.sh CODE PATH...
# It exits with CODE if the first path is missing, with CODE + 1 if the second is, and so on.
code=$1
shift
for path; do
    # Only this error counts: the kubelet can mount a folder whose parent this user may not search.
    case $(/bin/busybox stat "$path" 2>&1 >/dev/null) in
        *"No such file or directory") exit "$code" ;;
    esac
    code=$((code + 1))
done
