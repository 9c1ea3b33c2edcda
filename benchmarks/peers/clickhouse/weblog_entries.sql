SELECT request[2] AS page, request[1] AS method, count(), sum(toInt64(request[4])), countIf(request[3] >= '400')
FROM (
    SELECT extractGroups(line, '^\\S+ \\S+ \\S+ \\[[^\\]]+\\] "([A-Z]+) (\\S+) [^"]*" (\\d{3}) (\\d+)') AS request
    FROM file('$input/*', LineAsString)
)
WHERE notEmpty(request)
GROUP BY page, method
ORDER BY page, method
