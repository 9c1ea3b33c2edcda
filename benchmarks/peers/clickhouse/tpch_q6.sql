SELECT 'revenue', sum(l_extendedprice * l_discount)
FROM file('$input/*', Parquet)
WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
    AND l_discount BETWEEN toDecimal64('0.05', 2) AND toDecimal64('0.07', 2) AND l_quantity < 24
