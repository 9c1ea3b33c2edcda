SELECT request.page, request.method, count(*), sum(request.size::BIGINT),
    count(*) FILTER (request.status >= '400')
FROM (
    SELECT regexp_extract(
        line,
        '^\S+ \S+ \S+ \[[^\]]+\] "([A-Z]+) (\S+) [^"]*" (\d{3}) (\d+)',
        ['method', 'page', 'status', 'size']
    ) AS request
    FROM read_csv('$input/*', $plain, delim = '\t', columns = {line: 'VARCHAR'})
)
WHERE request.status <> ''
GROUP BY 1, 2
ORDER BY 1, 2
