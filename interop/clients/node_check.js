// Asks the gateway and PostgreSQL the same through node-postgres. Run by TestNodePostgres.
"use strict";

const assert = require("node:assert/strict");
const { env } = require("node:process");
const { log } = require("node:console");
const { Client } = require("pg");

const { ORDERS, CUSTOMERS, EVENTS, GROUP, POSTGRES } = env;
// The gateway's certificate was made for this test.
const ours = new Client({ ssl: { rejectUnauthorized: false } });
const theirs = new Client({ connectionString: POSTGRES });

async function ask(client, query) {
  const { fields, rows } = await client.query(query);
  return { types: fields.map((field) => [field.name, field.dataTypeID]), rows };
}

// same returns the rows, if both servers give them with the same names and types.
async function same(text, ...values) {
  const got = await ask(ours, { text, values });
  assert.deepEqual(got, await ask(theirs, { text, values }), text);
  return got.rows;
}

async function casts() {
  await same(`SELECT id, total, weight, paid, placed, due, note, items FROM ${ORDERS}`);
  assert.deepEqual(await same(`SELECT count(*)::int FROM ${ORDERS}`), [{ count: 5 }]);
  await same(`SELECT paid, count(*)::int AS n, sum(id)::smallint FROM ${ORDERS} WHERE id > $1 GROUP BY paid ORDER BY n`, 1);
  await same(`SELECT n FROM (SELECT count(*)::int AS n FROM ${ORDERS} a JOIN ${EVENTS} b USING (id)) s`);
  await same(`SELECT weight::real, note::varchar(3), items::jsonb, ARRAY[id, NULL]::int[], placed::timestamp FROM ${ORDERS}`);
}

async function arrays() {
  assert.deepEqual(await same(`SELECT id::int FROM ${ORDERS} WHERE id = ANY($1)`, [2, 4]), [{ id: 2 }, { id: 4 }]);
  await same("SELECT * FROM unnest($1::text[], $2::int[]) u(a, b)", ['a "b", {c}', null, "NULL"], [1, 2]);
}

// A Date has only milliseconds, so a program that resumes after a time keeps its text.
async function times() {
  const [{ last }] = await same(`SELECT max(at)::text AS last FROM ${EVENTS}`);
  assert.deepEqual(await same(`SELECT id FROM ${EVENTS} WHERE at = $1`, last), [{ id: "3" }]);
  assert.deepEqual(await same(`SELECT id FROM ${EVENTS} WHERE at > $1`, last), []);
  await same(`SELECT DISTINCT at FROM ${EVENTS} ORDER BY at`);
}

async function namedTopics() {
  const got = await ask(ours, { text: "SELECT id, note FROM topics($1)", values: [[ORDERS]] });
  assert.deepEqual(got, await ask(theirs, `SELECT id, note FROM ${ORDERS}`));
}

async function writeAndCommit() {
  await ours.query("BEGIN");
  await ours.query("SELECT set_config('ConsumerGroupId', $1, true)", [GROUP]);
  const { rows } = await ours.query(`SELECT id::int, note FROM ${ORDERS} LIMIT 2`);
  for (const { id, note } of rows) {
    const text = `INSERT INTO ${CUSTOMERS} (id, name) VALUES ($1, $2) RETURNING id::int`;
    assert.deepEqual((await ours.query({ name: "add", text, values: [id + 10, note] })).rows, [{ id: id + 10 }]);
  }
  await ours.query("CALL CommitOffset()");
  await ours.query("COMMIT");
}

async function main() {
  await Promise.all([ours.connect(), theirs.connect()]);
  for (const check of [casts, arrays, times, namedTopics, writeAndCommit]) {
    await check();
  }
  await Promise.all([ours.end(), theirs.end()]);
  log("all passed");
}

main();
