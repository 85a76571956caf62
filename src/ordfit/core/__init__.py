"""The numerical core, which sees only arrays, in the notation of docs/maths.md."""
