"""The shape of something that programs call: a function, a class, a protocol or a command."""


def shape(names=(), positional=(), required=()):
    """What a caller may use by name, what it may give by position, and what it must give."""
    return {"names": sorted(names), "positional": list(positional), "required": sorted(required)}


def breaks(old, new):
    """A line for each way in which a program for the old shapes would fail on the new ones."""
    for owner, was in old.items():
        now = new.get(owner)
        if now is None:
            yield f"{owner} is gone"
            continue
        yield from (f"{owner} has lost {name}" for name in was["names"] if name not in now["names"])
        for name in now["required"]:
            if name not in was["required"]:
                yield f"{owner} now requires {name}"
        if now["positional"][: len(was["positional"])] != was["positional"]:
            yield f"{owner} took {was['positional']} in that order, and takes {now['positional']}"
