"""Where rows live. A source cuts them into blocks and runs a function on each."""
