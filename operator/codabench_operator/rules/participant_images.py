"""Which images an entry may bring. The pull uses the site's logins, so no other image may slip through."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from codabench_operator.api.image_names import parse_image_name, split_registry


def is_allowed(image: str, patterns: Iterable[str]) -> bool:
    """Whether the complete name matches a pattern, which is completed as a name would be.

    The registry is matched by itself, so that a `*` in it cannot reach into another registry's path.
    """
    if not (name := parse_image_name(image)):
        return False
    # A runtime ignores the tag of a name that has a digest.
    version = f"@{name.digest}" if name.digest else f":{name.tag or 'latest'}"
    for pattern in patterns:
        first, slash, rest = pattern.partition("/")
        registry, path = (first, rest if slash else "*") if first == "*" else split_registry(pattern)
        has_path = fnmatchcase(name.path, path) or fnmatchcase(name.path + version, path)
        if has_path and fnmatchcase(name.registry.lower(), registry.lower()):
            return True
    return False
