SELECT substringIndex(line, ' ', 1) AS name, count()
FROM file('$input/*', LineAsString)
GROUP BY name
ORDER BY name
