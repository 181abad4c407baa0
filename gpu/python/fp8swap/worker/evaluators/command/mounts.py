"""Covers folders with overlays in a private mount namespace, and then runs a command there.

It runs as a script in a Python of its own, since only a process with one thread can change its
namespaces. Its first argument is JSON with `covers`, `shared` and `join`; the rest is the command.
"""

import ctypes
import json
import os
import signal
import sys

CANNOT_RUN = 127

_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_BIND, _RECURSIVE, _SLAVE = 0x1000, 0x4000, 0x80000

_libc = ctypes.CDLL(None, use_errno=True)


def _check(status: int) -> None:
    if status < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    source_name, target_name, kind_name = map(os.fsencode, (source, target, kind))
    _check(
        _libc.mount(source_name, target_name, kind_name, ctypes.c_ulong(flags), options.encode())
    )


def _enter_new_namespace() -> None:
    """Anyone but root needs a user namespace for that, in which they keep their own ids."""
    user, group = os.geteuid(), os.getegid()
    if _libc.unshare(_NEW_MOUNTS) < 0:
        _check(_libc.unshare(_NEW_USERS | _NEW_MOUNTS))
        maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
        for name, text in maps.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(text)
    _mount("none", "/", flags=_RECURSIVE | _SLAVE)


def _join_namespace(process: int) -> None:
    paths = {kind: f"/proc/{process}/ns/{kind}" for kind in ("user", "mnt")}
    others = [p for kind, p in paths.items() if not os.path.samefile(p, f"/proc/self/ns/{kind}")]
    if paths["mnt"] not in others:
        raise OSError(0, "the process has no private mounts")
    for descriptor in [os.open(path, os.O_RDONLY) for path in others]:
        _check(_libc.setns(descriptor, 0))


def mount_points() -> list[str]:
    """The kernel writes a space or a backslash in them as an octal escape."""
    with open("/proc/self/mountinfo", "rb") as lines:
        escaped = [line.split(b" ")[4] for line in lines]
    return [os.fsdecode(name.decode("unicode_escape").encode("latin-1")) for name in escaped]


def _hold(path: str) -> str:
    """A name that no later mount hides, and that needs no quoting among a mount's options."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _cover(folder: str, layers: str, shared: list[str]) -> None:
    """The `shared` folders and the mounts inside it stay as they were."""
    inside = sorted({path for path in shared + mount_points() if path.startswith(folder + "/")})
    held = {path: _hold(path) for path in inside if os.path.exists(path)}

    lower, upper, work = map(_hold, (folder, f"{layers}/upper", f"{layers}/work"))
    options = f"lowerdir={lower},upperdir={upper},workdir={work}"
    try:
        _mount("overlay", folder, "overlay", options=options + ",redirect_dir=on")
    except OSError:  # in a user namespace
        _mount("overlay", folder, "overlay", options=options + ",userxattr")

    for path, source in held.items():
        _mount(source, path, flags=_BIND | _RECURSIVE)


def main() -> None:
    request, command, here = json.loads(sys.argv[1]), sys.argv[2:], os.getcwd()
    try:
        if request["join"]:
            _join_namespace(request["join"])
        else:
            _enter_new_namespace()
        for folder, layers in request["covers"].items():
            _cover(folder, layers, request["shared"])
    except OSError as error:
        sys.exit(f"Cannot mount an overlay: {error.strerror}.")

    if command:
        os.chdir(here)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # by Python, which the command may not be
            signal.signal(ignored, signal.SIG_DFL)
        try:
            os.execvp(command[0], command)
        except OSError as error:
            print(f"Cannot run {command[0]}: {error.strerror}.", file=sys.stderr)
            sys.exit(CANNOT_RUN)


if __name__ == "__main__":
    main()
