# The wrapper that starts a program in its container, after the image's ENTRYPOINT, under a static busybox.
# It waits for the runner's command, runs it with stdout and stderr sent to the runner, and reports the exit.
# The program can forge that report, so the runner watches the container's cgroup, and the controller checks
# the exit code against the kubelet's.
# Variables carry a prefix because assigning to one that the image exports would change it for the program.
_shim=${0%/*}
exec 3<>"$_shim/pipes/events" 4<>"$_shim/pipes/wake"

# A program could reach the pod's log through /proc, by way of any process that still holds it open.
# That includes this one, if the ENTRYPOINT left it a copy under another number.
exec >/dev/null 2>&1
_shim_state=ready
for _shim_file in /proc/[0-9]*/fd/*; do
    case $_shim_file in /proc/$$/fd/[034]) ;; *) [ -p "$_shim_file" ] && _shim_state=exposed ;; esac
done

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

await counters
_shim_python=$_shim/python
"$_shim/busybox" env -i LC_ALL=C PYTHONHOME="$_shim_python" PYTHONPATH="$_shim_python" \
    "$_shim_python/loader" --inhibit-cache --library-path "$_shim_python" \
    "$_shim_python/python" -S "$_shim_python/send_counters.py" "$_shim/counters"
echo $_shim_state >&3

await command
[ -e "$_shim/stop" ] && exit 0
_shim_interpreter='' _shim_may_fail='' _shim_threads='' # The command file may set these too.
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

# The runner relays the calls to services, so they must not go to a proxy.
if [ -n "${http_proxy:-$HTTP_PROXY}" ]; then
    export no_proxy="${no_proxy:-$NO_PROXY}"
    export no_proxy="${no_proxy:+$no_proxy,}127.0.0.1"
    export NO_PROXY="$no_proxy"
fi

# A user without a home folder would fail at the first cache write or `pip install`.
if [ ! -d "$HOME" ] || { [ "$HOME" = / ] && [ ! -w / ]; }; then
    "$_shim/busybox" mkdir -p "$HOME" && [ -w "$HOME" ] || export HOME=/tmp
fi

# These libraries would start a thread for each of the node's cores. An image's own choice stands.
# NUMBA_NUM_THREADS and PYTHON_CPU_COUNT are left out, since a low value makes common code raise an error.
if [ -n "$_shim_threads" ]; then
    for _shim_name in OMP_NUM_THREADS LOKY_MAX_CPU_COUNT TF_NUM_INTRAOP_THREADS RAYON_NUM_THREADS \
        POLARS_MAX_THREADS GOMAXPROCS; do
        eval "export $_shim_name=\"\${$_shim_name:-$_shim_threads}\""
    done
    # Each of these would override OMP_NUM_THREADS, which may be the image's.
    export MKL_NUM_THREADS="${MKL_NUM_THREADS:-$OMP_NUM_THREADS}"
    export OPENBLAS_NUM_THREADS="${OPENBLAS_NUM_THREADS:-$OMP_NUM_THREADS}"
    export NUMEXPR_NUM_THREADS="${NUMEXPR_NUM_THREADS:-$OMP_NUM_THREADS}"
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

# The runtime removes the cgroup as soon as the container ends, so the runner is given time to read it.
echo "exit $_shim_code" >&3
await heard

# A failed container makes Kubernetes warn of a failed Job, although the run goes on. So the code is dropped,
# but only after the runner has recorded the same code.
if [ -n "$_shim_may_fail" ] && [ "$_shim_code" -gt 0 ] && [ "$_shim_code" -lt 126 ]; then
    [ -e "$_shim/recorded-$_shim_code" ] && exit 0
fi
exit "$_shim_code"
