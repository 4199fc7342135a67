// Uses go-redis and Redigo, each of which reads what the other wrote.
package main

import (
	"fmt"
	"os"
	"reflect"
	"time"

	redigo "github.com/gomodule/redigo/redis"
	goredis "gopkg.in/redis.v5"
)

func check(expected, actual interface{}, err error) {
	if err != nil || !reflect.DeepEqual(expected, actual) {
		panic(fmt.Sprintf("expected %v, got %v (%v)", expected, actual, err))
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	options, err := goredis.ParseURL(os.Getenv("REDIS_URL"))
	must(err)
	client := goredis.NewClient(options)
	conn, err := redigo.DialURL(os.Getenv("REDIS_URL"))
	must(err)

	bytes := []byte{0, 255, 13, 10}
	must(client.Set("bytes", bytes, time.Minute).Err())
	stored, err := redigo.Bytes(conn.Do("GET", "bytes"))
	check(bytes, stored, err)
	check(goredis.Nil, client.Get("absent").Err(), nil)

	_, err = conn.Do("HSET", "user", "name", "Zoë", "visits", 1)
	must(err)
	user, err := client.HGetAll("user").Result()
	check(map[string]string{"name": "Zoë", "visits": "1"}, user, err)

	err = client.Watch(func(tx *goredis.Tx) error {
		_, err := conn.Do("INCR", "count")
		must(err)
		_, err = tx.Pipelined(func(pipe *goredis.Pipeline) error { return pipe.Incr("count").Err() })
		return err
	}, "count")
	check(goredis.TxFailedErr, err, nil)

	// Redigo tries EVALSHA first, and must recognize the error for an unknown script.
	twice := redigo.NewScript(1, "return redis.call('GET', KEYS[1]) * 2")
	doubled, err := redigo.Int(twice.Do(conn, "count"))
	check(2, doubled, err)

	for n := 0; n < 500; n++ {
		must(conn.Send("SET", fmt.Sprint("item:", n), n))
	}
	_, err = conn.Do("")
	must(err)
	seen := map[string]bool{}
	keys := client.Scan(0, "item:*", 0).Iterator()
	for keys.Next() {
		seen[keys.Val()] = true
	}
	check(500, len(seen), keys.Err())

	must(conn.Send("BLPOP", "queue", 30))
	must(conn.Flush())
	must(client.RPush("queue", "job").Err())
	popped, err := redigo.Strings(conn.Receive())
	check([]string{"queue", "job"}, popped, err)

	subscriber := redigo.PubSubConn{Conn: conn}
	must(subscriber.Subscribe("news"))
	check(redigo.Subscription{Kind: "subscribe", Channel: "news", Count: 1}, subscriber.Receive(), nil)
	must(client.Publish("news", "hello").Err())
	check(redigo.Message{Channel: "news", Data: []byte("hello")}, subscriber.Receive(), nil)

	fmt.Println("done")
}
