-- The benchmark table's rows for 1,000 tenants, or the backlog's mix of changes on them, with each
-- transaction in one tenant. Run after orders.sql with rows=0, with psql -v rows=3000000
-- -v changes=2000000 -v backlog=false -v apart=true. Without `apart`, all share `orders`.
select set_config('workload.rows', :'rows', false), set_config('workload.changes', :'changes', false),
       set_config('workload.apart', :'apart', false), set_config('workload.backlog', :'backlog', false);
set synchronous_commit = off;

do $$
declare
  own int := current_setting('workload.rows')::int / 1000;
  apart boolean := current_setting('workload.apart');
  backlog boolean := current_setting('workload.backlog');
  tenant int;
  base bigint;
  target text;
begin
  perform setseed(0.5);
  for step in 0 .. case when backlog then current_setting('workload.changes')::int / 500 else 1000 end - 1 loop
    tenant := case when backlog then floor(random() * 1000) else step end;
    base := tenant * 10000000::bigint;
    target := case when apart then format('tenant_%s.orders', tenant) else 'orders' end;
    if not backlog then
      if apart then
        execute format('create schema tenant_%s; create table %s (like orders including all)', tenant, target);
      end if;
      execute format('insert into %s select * from make_orders($1 + 1, $1 + $2)', target) using base, own;
    elsif step % 10 < 5 then
      execute format('insert into %s select * from make_orders($1 + 1, $1 + 500)', target) using base + own + step * 500;
    else
      execute format(case when step % 10 < 9 then 'update %s set status = ''changed'', total = total + 1' else 'delete from %s' end, target)
        || ' where id = any ($1)'
        using array(select base + i from generate_series(1, own) i order by random() limit 500);
    end if;
    commit;
  end loop;
end
$$;

reset synchronous_commit;
vacuum (freeze, analyze);
