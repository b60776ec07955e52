"""What every run needs: its journal, errors, limits, threads and compiler."""
