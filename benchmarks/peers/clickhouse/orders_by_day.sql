SELECT o_orderdate, sum(l_extendedprice)
FROM file('$input/lineitem.csv', CSVWithNames, 'l_orderkey Int64, l_extendedprice Float64') AS items
JOIN file('$input/orders.csv', CSVWithNames, 'o_orderkey Int64, o_orderdate Date') AS orders
    ON l_orderkey = o_orderkey
GROUP BY o_orderdate
ORDER BY o_orderdate
