"""One function for each tool, from typed inputs and settings to a `Result`.

A workflow on animals' data is `workflow(data, journal, *, ...)`: the track, steps or sample comes
first, and nothing else that it is given depends on which rows that holds. So it can be run on any
part of the data. A workflow reads no file and writes none.
"""
