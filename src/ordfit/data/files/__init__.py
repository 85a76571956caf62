"""Data from files: reading, stacking questionnaires, and the shipped examples."""
