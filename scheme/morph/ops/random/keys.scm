;;; Keys for random numbers, and the global stream of them.
;;; SPDX-License-Identifier: LGPL-3.0-or-later

(define-module (morph ops random keys)
  #:use-module ((ice-9 threads) #:select (make-mutex with-mutex))
  #:use-module (morph core errors)
  #:use-module (morph core size-arithmetic)
  #:use-module (morph graph function)
  #:use-module (morph graph node)
  #:use-module ((morph ops conversion) #:select (morph->list))
  #:use-module ((morph ops views) #:select (morph-unstack))
  #:use-module (morph primitives random)
  #:use-module ((srfi srfi-4) #:select (u32vector))
  #:export (integer->key
            check-key
            ->key
            split-key
            restart-stream!
            move-stream!))

(define (integer->key n)
  "Return the floating key that holds the low 64 bits of N."
  (make-concrete 'u32 #(2)
                 (u32vector (bit-extract n 0 32) (bit-extract n 32 64))
                 0 #(1) #f))

(define (check-key object)
  "Return OBJECT if it is a key."
  (unless (and (morphism? object)
               (eq? (dtype-of object) 'u32)
               (same-sizes? (shape-of object) #(2)))
    (raise-morph-error 'value "a key is a vector of two u32, not ~a"
                       (if (morphism? object)
                           (simple-format #f "~a of shape ~a" (dtype-of object)
                                          (vector->list (shape-of object)))
                           (brief object))
                       #:hint "make one with morph-key or morph-key-split"))
  object)

;; The stream is consecutive keys, which Philox makes independent.  Until it is
;; seeded it belongs to one process, so that a forked child draws other numbers.
(define lock (make-mutex))
(define position 0)
(define owner #f)                       ;a process's number, or `seeded'

(define-syntax-rule (with-stream body ...)
  ;; A signal's handler may draw too.
  (call-with-blocked-asyncs (lambda () (with-mutex lock body ...))))

(define (move-stream! procedure)
  "Replace the stream's position by PROCEDURE's value for it, and return that."
  (with-stream
   (unless (or (eq? owner 'seeded) (eqv? owner (getpid)))
     (set! position (random (ash 1 64) (random-state-from-platform)))
     (set! owner (getpid)))
   (set! position (procedure position))
   position))

(define (restart-stream! key)
  "Make the global stream the one that belongs to KEY."
  ;; Scrambling the start keeps the streams of neighbouring seeds apart.
  (let ((words (morph->list (make-random 'keys key 'u32 #(2)))))
    (with-stream
     (set! position (+ (car words) (ash (cadr words) 32)))
     (set! owner 'seeded))))

(define (->key object)
  "Return a user's key, or for #f the next one of the global stream."
  (if object
      (check-key object)
      (draw-key (lambda () (integer->key (move-stream! 1+))))))

(define (split-key key n)
  "Return a list of N keys that are independent of KEY, and of each other."
  (morph-unstack (make-random 'keys key 'u32 (vector n 2))))
