SELECT city, sum(quantity * price)
FROM file('$input/*', Parquet)
GROUP BY city
ORDER BY city
