SELECT key, rest
FROM read_csv('$input/*', $plain, delim = '\t', columns = {key: 'VARCHAR', rest: 'VARCHAR'})
ORDER BY key
