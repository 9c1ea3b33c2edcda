"""`--cache`: keeping the first step's map output for each file, to map only what is new.

keys       all that a mapper's output depends on, as a digest; or why that cannot be known
versions   telling that a file, or a folder of them, is still the same
store      the folder, and the entries in it
guard      sees a running mapper read what the key does not cover
task       the map task, which stores an entry as it ends each file
merging    merges reused runs while the new files are mapped
engine     chooses the entries to reuse, and maps the rest
"""
