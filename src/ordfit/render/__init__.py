"""How any data frame is written as a table or drawn as a figure. Nothing here knows of models."""
