from storebench.storage.deputy.program import main

main()
