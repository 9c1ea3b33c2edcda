SELECT request[1] AS page, sum(toInt64(request[3]))
FROM (
    SELECT extractGroups(line, '^\\S+ \\S+ \\S+ \\[[^\\]]+\\] "[A-Z]+ (\\S+) [^"]*" (\\d{3}) (\\d+)') AS request
    FROM file('$input/*', LineAsString)
)
WHERE request[2] = '200'
GROUP BY page
ORDER BY page
