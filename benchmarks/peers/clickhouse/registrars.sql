SELECT trimBoth(fields[2]) AS registrar, max(toInt64(replaceAll(trimBoth(fields[3]), '.', '')))
FROM (SELECT splitByChar(';', line) AS fields FROM file('$input/*', LineAsString))
GROUP BY registrar
ORDER BY registrar
