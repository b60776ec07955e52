"""Each tool, once for the toolbox and the API: it reads its inputs and calls one workflow."""
