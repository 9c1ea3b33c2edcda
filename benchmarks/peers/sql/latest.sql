SELECT host, epoch(max(moment))::BIGINT, arg_max(status, moment), arg_max(load, moment)
FROM read_csv('$input/*', $plain, delim = ' ', columns = {
    moment: 'TIMESTAMPTZ', host: 'VARCHAR', status: 'VARCHAR', load: 'BIGINT'
})
GROUP BY host
ORDER BY host
