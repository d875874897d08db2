"""Other people's libraries, unedited, through their public functions: `./pixiw run programs-mps`."""
