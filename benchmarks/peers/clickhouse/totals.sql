SELECT name, sum(microseconds)
FROM file('$input/*', TSVRaw, 'name String, microseconds Int64')
GROUP BY name
ORDER BY name
