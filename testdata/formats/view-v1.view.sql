-- kafkasql view, version 1
CREATE VIEW "view-v1" (id, "Betrag in €") AS
SELECT id, total -- with tax
FROM orders
WHERE total > 100
WITH (StartFrom = Earliest, OnBadMessage = Skip);
