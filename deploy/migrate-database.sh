#!/bin/sh
# Creates Temporal's two databases, or brings them up to this version's schema. Every step is safe to repeat.
set -eu

migrate() {
  sql="temporal-sql-tool --plugin postgres12 --ep postgres --port 5432 --user temporal --db $1"
  $sql create
  $sql setup-schema -v 0.0
  $sql update-schema -d "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

migrate temporal temporal
migrate temporal_visibility visibility
