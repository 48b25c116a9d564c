-- A proposed edit had its fields in a last object named "change". They are now beside its "ref".
UPDATE proposals
SET operation = convert_to(
    replace(left(convert_from(operation, 'UTF8'), -1), ',"change":{', ','), 'UTF8'
)
WHERE convert_from(operation, 'UTF8') LIKE '{"operation":"Edit",%';
