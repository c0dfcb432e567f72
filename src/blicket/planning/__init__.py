"""Planning a study from simulated people: recovery, power and the search for a design."""
