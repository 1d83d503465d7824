"""Travel demand: when trips depart, and between which origins and destinations."""
