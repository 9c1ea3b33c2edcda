SELECT host, toUnixTimestamp(max(moment)), argMax(status, moment), argMax(load, moment)
FROM file('$input/*', CustomSeparated, 'moment DateTime, host String, status String, load Int64')
GROUP BY host
ORDER BY host
SETTINGS format_custom_field_delimiter = ' ', format_custom_escaping_rule = 'CSV',
    date_time_input_format = 'best_effort'
