SELECT host, toUnixTimestamp(max(moment)), argMax(status, moment), argMax(load, moment)
FROM (
    SELECT parseDateTimeBestEffort(stamp) AS moment, host, status, load
    FROM file('$input/*', CustomSeparated, 'stamp String, host String, status String, load Int64')
)
GROUP BY host
ORDER BY host
SETTINGS format_custom_field_delimiter = ' ', format_custom_escaping_rule = 'CSV'
