"""Why a replay skips a traced call, or replays it in another form."""

from enum import StrEnum, auto


class Reason(StrEnum):
    """Each value is also the name of the metric that counts those calls."""

    SKIPPED_FOLDER_CALLS = auto()
    """The job made or removed a folder. A replay makes a folder with its first file, and never
    removes it."""
    SKIPPED_LIST_CALLS = auto()
    """The job listed a name that the trace also uses as a file."""
    SKIPPED_MKDIR_CALLS = auto()
    """The job made a folder under a name that the trace also uses as a file."""
    SKIPPED_TRUNCATE_CALLS = auto()
    """The job truncated a file, and back ends have no such call."""
    SKIPPED_EMPTY_WRITES = auto()
    """The job wrote zero bytes, and back ends have no such call."""
    SKIPPED_SYNCS_OF_UNWRITTEN_FILES = auto()
    """The job synced a file that it was not writing. A back end can sync only a file that is being
    written."""
    SKIPPED_CALLS_ON_UNFINISHED_OBJECTS = auto()
    """The job read or synced a file that it was still writing, which an object store cannot do."""
    SKIPPED_EMPTY_READS_OF_OBJECTS = auto()
    """The job read zero bytes, and an object store has no such request."""
    EMULATED_FOLDER_RENAMES = auto()
    """Back ends cannot rename a folder, so the replay renames each file below it that the trace has
    used so far. A file that is first used later is prepared under its new name."""
    EMULATED_REMOVALS_OF_OPEN_FILES = auto()
    """The job used a file after removing it, so the replay keeps the file under another name until
    its last use."""
    EMULATED_WRITES_OF_UNSEEN_DATA = auto()
    """The job made a file and read data that no traced call wrote, as happens with mmap. The replay
    writes that data when it makes the file."""
    EMULATED_READS_CUT_TO_WRITTEN_DATA = auto()
    """A read ended past the data that the trace had written, so the replay shortens it."""
    EMULATED_REWRITES_IN_A_SIDE_FILE = auto()
    """The job changed an existing file in place. The replay sends those writes to a second file
    beside it."""
    EMULATED_WRITES_AS_WHOLE_BLOCKS = auto()
    """`--sb-direct` widens an unaligned write to whole blocks, so more bytes are written than in
    the trace."""
    EMULATED_WRITES_AS_APPENDS = auto()
    """An object is written from start to end, so a write at any other offset is appended
    instead."""
