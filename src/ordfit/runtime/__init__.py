"""What ordfit needs of the computer: compiled loops, threads, safe writes, progress and extras."""
