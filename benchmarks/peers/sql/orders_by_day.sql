SELECT o_orderdate, sum(l_extendedprice)
FROM read_csv('$input/lineitem.csv', sample_size = 100, types = {l_extendedprice: 'DOUBLE'})
JOIN read_csv('$input/orders.csv', sample_size = 100) ON l_orderkey = o_orderkey
GROUP BY o_orderdate
ORDER BY o_orderdate
