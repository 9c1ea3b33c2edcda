SELECT country, sum(amount)
FROM file('$input/*', JSONEachRow, 'type String, country String, amount Float64')
WHERE type = 'purchase'
GROUP BY country
ORDER BY country
