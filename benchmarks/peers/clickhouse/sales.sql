SELECT city, sum(quantity * price)
FROM file('$input/*', CSVWithNames, 'city String, quantity Int64, price Float64')
GROUP BY city
ORDER BY city
