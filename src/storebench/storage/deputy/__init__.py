"""The deputy: a child process that touches the storage, so that its command can give up on it.

A thread would not do. A process that is inside a call on a stalled mount, or only has a file open
there, may be unable to exit even when it is killed.
"""
