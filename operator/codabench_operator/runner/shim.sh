# The wrapper that starts a program in its container, after the image's ENTRYPOINT, under a static busybox.
# It waits for the runner's command, runs it with stdout and stderr sent to the runner, and reports the exit.
# The program can forge that report, so the controller checks it against the kubelet's.
# Variables carry a prefix because assigning to one that the image exports would change it for the program.
_shim=${0%/*}
exec 3<>"$_shim/pipes/events" 4<>"$_shim/pipes/wake"

# A program could reach the pod's log through /proc, by way of any process that still holds it open.
# That includes this one, if the ENTRYPOINT left it a copy under another number.
exec >/dev/null 2>&1
_shim_line=ready
for _shim_file in /proc/[0-9]*/fd/*; do
    case $_shim_file in /proc/$$/fd/[034]) ;; *) [ -p "$_shim_file" ] && _shim_line=exposed ;; esac
done
echo $_shim_line >&3

# shellcheck disable=SC3045 # busybox has `read -t`
await() {
    until [ -e "$_shim/$1" ] || [ -e "$_shim/stop" ]; do read -r -t 1 _shim_line <&4; done
}

# Busybox would prefer its own applets to the image's programs, so it is always given a path.
locate() {
    _shim_program=$1
    case $1 in */*) return ;; esac
    _shim_rest=$PATH:
    while [ -n "$_shim_rest" ]; do
        _shim_program=${_shim_rest%%:*}
        _shim_program=${_shim_program:-.}/$1
        [ -f "$_shim_program" ] && [ -x "$_shim_program" ] && return
        _shim_rest=${_shim_rest#*:}
    done
    _shim_program=/app/program/$1
}

await command
[ -e "$_shim/stop" ] && exit 0
_shim_interpreter='' _shim_may_fail='' # The command file may set these too.
# shellcheck source=/dev/null
. "$_shim/command"
_shim_lacks_interpreter=
if [ -n "$_shim_interpreter" ]; then
    locate "$_shim_interpreter"
    [ "$_shim_program" = "/app/program/$_shim_interpreter" ] && _shim_lacks_interpreter=1
fi
locate "$1"
shift
cd /app/program || exit

# A user without a home folder would fail at the first cache write or `pip install`.
if [ ! -d "$HOME" ] || { [ "$HOME" = / ] && [ ! -w / ]; }; then
    "$_shim/busybox" mkdir -p "$HOME" && [ -w "$HOME" ] || export HOME=/tmp
fi

(exec 3>&-; await stop; kill -9 -1) &
_shim_killer=$!
(
    # Only this process knows the key, and a successful exec discards both the key and the trap.
    # So a program that runs cannot claim that it never started.
    read -r _shim_key <"$_shim/pipes/key"
    trap 'echo "unstartable $_shim_key" >"$_shim/pipes/events"' EXIT
    [ -n "$_shim_lacks_interpreter" ] && echo "unstartable $_shim_key" >"$_shim/pipes/events"
    exec "$_shim_program" "$@"
) </dev/null >"$_shim/pipes/stdout" 2>"$_shim/pipes/stderr" 3>&- 4>&-
_shim_code=$?
# Left running, the killer could kill an ENTRYPOINT that is cleaning up, which would change the exit code.
kill -9 $_shim_killer

for _shim_file in /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control; do
    [ -r "$_shim_file" ] && while read -r _shim_line; do
        case $_shim_line in "oom_kill "[1-9]*) echo oom >&3 ;; esac
    done <"$_shim_file"
done
echo "exit $_shim_code" >&3

# A failed container makes Kubernetes warn of a failed Job, although the run goes on. So the code is dropped,
# but only after the runner has recorded the same code.
if [ -n "$_shim_may_fail" ] && [ "$_shim_code" -gt 0 ] && [ "$_shim_code" -lt 126 ]; then
    await stop
    [ -e "$_shim/recorded-$_shim_code" ] && exit 0
fi
exit "$_shim_code"
