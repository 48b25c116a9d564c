-- A proposed edit had its fields in a last object named "change". They are now beside its "ref".
UPDATE proposals
SET operation = CAST(
    replace(CAST(substr(operation, 1, length(operation) - 1) AS TEXT), ',"change":{', ',') AS BLOB
)
WHERE CAST(operation AS TEXT) LIKE '{"operation":"Edit",%';
