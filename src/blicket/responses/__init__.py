"""Reading people's answers into one tidy table."""
