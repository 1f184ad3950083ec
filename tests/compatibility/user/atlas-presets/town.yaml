tiles: 2
