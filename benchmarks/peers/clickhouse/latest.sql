SELECT host, toUnixTimestamp(max(moment)), argMax(status, moment), argMax(load, moment)
FROM file('$input/*', CSV, 'moment DateTime, host String, status String, load Int64')
GROUP BY host
ORDER BY host
SETTINGS format_csv_delimiter = ' ', date_time_input_format = 'best_effort'
