SELECT key, rest
FROM file('$input/*', TSVRaw, 'key String, rest String')
ORDER BY key
