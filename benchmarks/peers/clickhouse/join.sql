SELECT customer, name, orders, spent
FROM (
    SELECT customer, count() AS orders, sum(cents) AS spent
    FROM file('$input/orders.csv', CSV, 'id String, customer String, cents Int64')
    GROUP BY customer
) AS totals
JOIN file('$input/customers.csv', CSV, 'customer String, name String') AS names USING (customer)
ORDER BY customer
