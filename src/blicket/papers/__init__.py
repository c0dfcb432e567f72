"""The bundled studies, their published results, and our reproductions."""
