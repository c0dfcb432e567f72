"""The learners for the machine task. `hierarchical` is the exact one, on which most of the others build."""
