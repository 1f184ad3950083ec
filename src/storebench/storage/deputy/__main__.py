# Loaded before the first call, while the command has other things to do.
import storebench.storage.abilities
import storebench.storage.areas
import storebench.storage.posix  # noqa: F401
from storebench.storage.deputy.program import main

main()
