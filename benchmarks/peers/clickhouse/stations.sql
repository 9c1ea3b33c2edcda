SELECT station, min(reading), avg(reading), max(reading)
FROM file('$input/*', CSV, 'station String, reading Float64')
GROUP BY station
ORDER BY station
SETTINGS format_csv_delimiter = ';'
