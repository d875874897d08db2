"""Plans the conda packages of a build, runs their recipes sealed from the network, and fills dist/."""
