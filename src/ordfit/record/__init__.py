"""What a fit holds: its model, sample and parameters, and the tables that follow from them."""
