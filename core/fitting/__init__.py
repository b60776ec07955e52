"""The penalised solver and the table of estimates that all models share."""
