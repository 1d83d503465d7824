"""TS-TrajGen (Jiang, Zhao, Wang and Jiang, AAAI 2023): routes on roads. See docs/ts-trajgen.md."""
